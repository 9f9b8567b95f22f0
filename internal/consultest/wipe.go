package consultest

import (
	"os"
	"path/filepath"
)

// Wipe kills the server and removes all that it has stored. Start runs it again, empty.
func (s *Server) Wipe() {
	s.t.Helper()
	s.Kill()
	s.must(os.RemoveAll(filepath.Join(s.dir, "data")))
}
