// Package smallfile reads the files that a user names, which may be of any size or endless.
package smallfile

import (
	"fmt"
	"io"
	"os"
)

// Read is os.ReadFile that refuses a file of more than most bytes, without reading the rest.
func Read(path string, most int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, int64(most)+1))
	if len(content) > most {
		return nil, fmt.Errorf("%s is larger than %d bytes", path, most)
	}
	return content, err
}
