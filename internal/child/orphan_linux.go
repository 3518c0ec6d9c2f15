package child

import "syscall"

// dieWithParent keeps a command from going on, in a group of its own, after this process has been killed.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
