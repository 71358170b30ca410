# shellcheck shell=sh
# The ways to install a program, for the ensure-* scripts to source. Each from_*
# route returns non-zero if it is unavailable or fails.

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
PATH=$tools/bin:$PATH
# Where packages put servers, off most users' PATH. The tests look there too.
for dir in /usr/sbin /usr/libexec /usr/lib/postgresql/*/bin; do PATH=$PATH:$dir; done

say() { printf '%s\n' "$*" >&2; }

has() { command -v "$1" >/dev/null 2>&1; }

# try ROUTE ARGUMENT...: ends the script if the route satisfies the script's own
# "found" function. Success alone is not enough: a package may be too old.
try() {
	launchers=
	if "$@" && hash -r && found; then
		say "Installed.${launchers:+ To use it outside make: export PATH=\"$tools/bin:\$PATH\"}"
		exit 0
	fi
	# A launcher that does not work would hide what a later route installs.
	for name in $launchers; do rm -f "$tools/bin/$name"; done
}

# quietly COMMAND...: shows the end of the command's output only if it fails.
quietly() {
	mkdir -p "$tools"
	"$@" >"$tools/${0##*/}.log" 2>&1 && return
	tail -n 10 "$tools/${0##*/}.log" | sed 's/^/  /' >&2
	return 1
}

# expose PROGRAM [LIBRARY_PATH]: puts a program under .tools/ on PATH, and adds it
# to $launchers. It is always given $launcher_option, if the script sets that.
expose() {
	[ -x "$tools/$1" ] || return
	mkdir -p "$tools/bin"
	launcher=$tools/bin/${1##*/}
	launchers="${launchers:-} ${1##*/}"
	{
		echo '#!/bin/sh'
		# shellcheck disable=SC2016 # The launcher expands this.
		echo 'tools=${0%/*}/..'
		[ -z "${2:-}" ] || echo "export LD_LIBRARY_PATH=\"$2\""
		echo "exec \"\$tools/$1\" \"\$@\"${launcher_option:+ \"$launcher_option\"}"
	} >"$launcher"
	chmod +x "$launcher"
}

# from_conda PACKAGE[=VERSION] PROGRAM...: installs from conda-forge into .tools/, with no root.
from_conda() {
	wanted=$1 package=${1%=*}
	shift
	for conda in micromamba mamba conda; do
		has "$conda" || continue
		say "Installing $package from conda-forge into .tools/ with $conda"
		quietly env CONDA_PKGS_DIRS="$tools/conda/downloads" \
			"$conda" create --yes --prefix "$tools/conda/$package" --override-channels --channel conda-forge "$wanted" || return
		for program; do expose "conda/$package/bin/$program" || return; done
		return
	done
	return 1
}

# from_debs 'PROGRAM...' PACKAGE...: unpacks Debian packages, and those of their
# dependencies that the system lacks, into .tools/, with no root.
from_debs() {
	has apt-get && has dpkg-deb || return
	programs=$1
	shift
	root=$tools/debs/${programs%% *}
	say "Unpacking the Debian package $1 into .tools/"
	rm -rf "$tools/apt" "$root"
	mkdir -p "$tools/apt/lists/partial" "$tools/apt/archives/partial" "$root"
	# One source that is down fails the update, yet the others may be enough.
	quietly private_apt update || true
	quietly private_apt install --yes --download-only --reinstall --no-install-recommends "$@" || return
	for deb in "$tools"/apt/archives/*.deb; do
		dpkg-deb --extract "$deb" "$root" || return
	done
	rm -rf "$tools/apt"

	libraries=
	for dir in "$root"/usr/lib/*-linux-* "$root"/lib/*-linux-*; do
		[ ! -d "$dir" ] || libraries=${libraries:+$libraries:}\$tools${dir#"$tools"}
	done
	for program in $programs; do
		for dir in "$root"/usr/lib/postgresql/*/bin "$root/usr/sbin" "$root/usr/bin"; do
			[ ! -x "$dir/$program" ] || break
		done
		expose "${dir#"$tools"/}/$program" "$libraries" || return
	done
}

private_apt() {
	apt-get -o Dir::State::Lists="$tools/apt/lists" -o Dir::Cache="$tools/apt" -o Debug::NoLocking=true "$@"
}

# from_system MANAGER PACKAGE...: installs with that package manager, if it is the system's.
from_system() {
	manager=$1
	shift
	has "$manager" || return
	say "Installing $* on this system with $manager"
	case $manager in
	brew) brew install "$@" ;;
	apt-get)
		as_root apt-get update || true
		as_root env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "$@"
		;;
	dnf) as_root dnf install --assumeyes "$@" ;;
	apk) as_root apk add "$@" ;;
	pacman) as_root pacman --sync --needed --noconfirm "$@" ;;
	zypper) as_root zypper --non-interactive install "$@" ;;
	esac
}

as_root() {
	if [ "$(id -u)" = 0 ]; then
		"$@"
	elif has sudo; then
		sudo "$@"
	elif has doas; then
		doas "$@"
	else
		say "This needs root: $*"
		return 1
	fi
}
