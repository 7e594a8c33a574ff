package textfile

import (
	"fmt"
	"io"
	"os"
)

// A Limit is the size of the largest text that is read.
type Limit struct {
	MiB int
	// Cure says what to do about a larger one.
	Cure string
}

// Read is [Decode] for all that r holds. Name is the text's in an error.
func (l Limit) Read(name string, r io.Reader) ([]byte, error) {
	most := int64(l.MiB) << 20
	data, err := io.ReadAll(io.LimitReader(r, most+1))
	switch {
	case err != nil:
		return nil, err
	case int64(len(data)) > most:
		return nil, fmt.Errorf("%s is larger than %d MiB; %s", name, l.MiB, l.Cure)
	}
	data, err = Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return data, nil
}

// ReadFile is [Limit.Read] for a file. If that cannot be opened or read, the error is an [*os.PathError].
func (l Limit) ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return l.Read(path, file)
}
