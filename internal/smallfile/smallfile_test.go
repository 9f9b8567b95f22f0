package smallfile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFileIsReadWholeOrRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	_, err := Read(path, 4)
	require.ErrorIs(t, err, os.ErrNotExist)

	require.NoError(t, os.WriteFile(path, []byte("four"), 0o600))
	content, err := Read(path, 4)
	require.NoError(t, err)
	require.Equal(t, "four", string(content))

	_, err = Read(path, 3)
	require.EqualError(t, err, path+" is larger than 3 bytes")
}
