package testproc

import "os"

const commandVariable = "REDOUBT_TEST_AS_COMMAND"

// AsCommand is the entry of its environment that makes a test binary run as the command.
const AsCommand = commandVariable + "=1"

// RunIfCommand runs a command's main function and exits, if the environment has [AsCommand].
// TestMain calls it first. The command then needs no build of its own, and has the tests' race detector.
func RunIfCommand(main func() int) {
	if os.Getenv(commandVariable) != "" {
		os.Exit(main())
	}
}
