//go:build unix

package child

import "golang.org/x/sys/unix"

// terminal is the descriptor of this process's own. Without one it is negative, and every use fails harmlessly.
type terminal int

func openTerminal() terminal {
	descriptor, _ := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC, 0)
	return terminal(descriptor)
}

func ownGroup() int {
	group, _ := unix.Getpgid(0) // a process always has one
	return group
}

func (t terminal) isWith(group int) bool {
	owner, err := unix.IoctlGetInt(int(t), unix.TIOCGPGRP)
	return err == nil && owner == group
}

// pass moves the terminal from one process group to another, if the first has it.
func (t terminal) pass(from, to int) bool { return t.isWith(from) && t.give(to) }

func (t terminal) give(group int) bool {
	return unix.IoctlSetPointerInt(int(t), unix.TIOCSPGRP, group) == nil
}

func (t terminal) close() { _ = unix.Close(int(t)) }
