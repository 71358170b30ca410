package firewalls_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// inNamespace runs a script where it has a firewall of its own, and cannot reach this machine's.
func (s site) inNamespace(script string) string {
	s.Helper()
	if out, err := exec.Command("unshare", "-rn", "true").CombinedOutput(); err != nil {
		s.Skipf("this system gives no network namespace: %v %s", err, out)
	}
	cmd := exec.Command("unshare", "-rn", "sh", "-ec", script)
	cmd.Dir = s.dir
	return s.run(cmd)
}

func TestExportsLoadInTheRealTools(t *testing.T) {
	s := newSite(t, "nft")
	const list = " --list a-list.with_a_long_name"
	export := func(name string) {
		for _, format := range []string{"nft", "ipset", "haproxy"} {
			s.redoubt("block export --format " + format + " --output " + name + "." + format + list)
		}
	}
	s.redoubt("block create a-list.with_a_long_name")
	export("empty")
	s.write("some.csv", "kind,value,action,source,reason,operator,created,expires\n"+
		"ip,192.0.2.0/24,ban,a,,,,\nip,192.0.2.0/25,ban,b,,,,\nip,192.0.2.128/25,allow,c,,,,\nip,198.51.100.1-198.51.100.3,ban,a,,,,\n"+
		"ip,::/8,ban,a,,,,\nip,2001:db8::1,ban,a,,,,2100-01-01T00:00:00Z\nip,255.255.255.254/31,ban,a,,,,\nuser,7,ban,a,,,,\n")
	s.redoubt("block import some.csv --with-allowances --keep-private --force" + list)
	s.redoubt("block add ip 203.0.113.9 --for 1h" + list)
	export("some")
	s.redoubt("block add ip 0.0.0.0/0 --force" + list)
	s.redoubt("block remove ip 192.0.2.128/25" + list)
	export("all")

	t.Run("nft", func(t *testing.T) {
		s := site{t, s.dir, s.env}
		s.has(s.inNamespace("nft -c -f some.nft; nft -f empty.nft; nft -f all.nft; nft -f some.nft; nft -f some.nft; "+
			"head -c -20 all.nft >cut; if nft -f cut; then exit 1; fi; nft list ruleset"),
			"192.0.2.0/25", "198.51.100.1,", "198.51.100.2/31", "203.0.113.9 timeout ", "2001:db8::1 }", "ip saddr @ranges4 counter", "!0.0.0.0/0")
		s.has(s.inNamespace("nft -f some.nft; nft -f empty.nft; nft list ruleset"), "set ranges6", "!elements")
	})
	t.Run("ipset", func(t *testing.T) {
		s := site{t, s.dir, s.env}
		s.has(s.inNamespace("for f in empty all some some; do ipset restore -file $f.ipset; done; head -n 8 all.ipset | ipset restore; "+
			"ipset save $(ipset list -n | grep 4$); ipset save $(ipset list -n | grep 6$)"),
			"_v4 192.0.2.0/25 timeout 0", "203.0.113.9 timeout 3", "_v6 2001:db8::1 timeout 0", "!0.0.0.0/1")
		s.has(s.inNamespace("ipset restore -file some.ipset; ipset restore -file empty.ipset; ipset save"), "create redoubt_a_list_wit_", "!add ", "!~")
	})
	t.Run("haproxy", func(t *testing.T) {
		s := site{t, s.dir, s.env}
		for _, name := range []string{"empty", "some", "all"} {
			s.run(exec.Command("haproxy", "-c", "-f", s.write("haproxy.cfg", "defaults\n timeout client 1s\nfrontend f\n bind 127.0.0.1:1\n"+
				" tcp-request connection reject if { src -f "+filepath.Join(s.dir, name+".haproxy")+" }\n")))
		}
		// HAProxy would match every IPv4 visitor against ::/8.
		s.has(s.read("some.haproxy"), "192.0.2.0/25\n198.51.100.1\n", "\n::/81\n", "!::/8\n")
	})
}

func TestAFailedExportLeavesItsFile(t *testing.T) {
	s := newSite(t, "the command")
	path, link := s.write("out/banned", "old\n"), filepath.Join(s.dir, "link")
	if err := os.Symlink(path, link); err != nil {
		t.Fatal(err)
	}
	// The default list reads as empty, but may have been lost.
	for _, list := range []string{"missing", "default"} {
		if err := s.command("block", "export", "--list", list, "-o", link).Run(); err == nil || s.read("link") != "old\n" {
			t.Errorf("for %s got %v, and the file has %q", list, err, s.read("link"))
		}
		if out, err := s.command("block", "export", "--list", list, "--format", "nft").Output(); err == nil || len(out) > 0 {
			t.Errorf("for %s got %v, and a pipe got %q", list, err, out)
		}
	}
	s.redoubt("block add ip 192.0.2.1")
	s.redoubt("block export -o link")
	files, _ := os.ReadDir(filepath.Dir(path))
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o700 || s.read("out/banned") != "192.0.2.1\n" || len(files) != 1 {
		t.Errorf("got %v, %v, %q and %v", info, err, s.read("out/banned"), files)
	}
}
