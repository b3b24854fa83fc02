package work

import (
	"runtime"
	"slices"
)

// InTransaction calls fn under a stack frame that [WithinTransaction] knows.
//
//go:noinline
func InTransaction(fn func() error) error { return fn() }

// frame is the address at which InTransaction waits for fn.
var frame = func() uintptr {
	var pc [1]uintptr
	_ = InTransaction(func() error {
		runtime.Callers(2, pc[:])
		return nil
	})
	return pc[0]
}()

// WithinTransaction reports whether a transactional handler is among this goroutine's
// callers.
//
// It keeps the promise that a Publish from such a handler never commits on its own. Code that has dropped the
// handler's context passes nothing else by which to tell, so only the stack can.
func WithinTransaction() bool {
	var pcs [64]uintptr
	for skip := 0; ; skip += len(pcs) {
		n := runtime.Callers(skip, pcs[:])
		if found := slices.Contains(pcs[:n], frame); found || n < len(pcs) {
			return found
		}
	}
}
