package servers

import "os"

// Signal sends a signal to the server's main process, such as one that freezes it.
func (s *Server) Signal(signal os.Signal) error { return s.cmd.Process.Signal(signal) }
