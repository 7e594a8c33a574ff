package textfile

import (
	"bytes"
	"errors"
	"io"

	"go.yaml.in/yaml/v3"
)

// ErrGoesOn says that a file has more after its first YAML document, which a reader would ignore.
var ErrGoesOn = errors.New("it goes on after its first YAML document")

// Mapping returns the keys and values, in turn, of a file that is one YAML mapping. Any other document has none.
func Mapping(text []byte) ([]*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var first yaml.Node
	if err := decoder.Decode(&first); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for {
		var more yaml.Node
		switch err := decoder.Decode(&more); {
		case errors.Is(err, io.EOF) && first.Content[0].Kind == yaml.MappingNode:
			return first.Content[0].Content, nil
		case errors.Is(err, io.EOF):
			return nil, nil
		case err != nil || more.Content[0].ShortTag() != "!!null":
			return nil, ErrGoesOn
		}
	}
}
