package exportfile

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/semelhq/semel/intent"
)

// maxPath bounds a dotted path, which is repeated for every value under it. Values with longer ones are not read.
const maxPath = 256

func readJSONLines(text []byte, columns []string, add func(record) error) error {
	var firstNames []string
	var number int
	missing := columns
	for line := range bytes.Lines(text) {
		number++
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		value, err := intent.Decode(line)
		if err != nil {
			return fmt.Errorf("line %d is not JSON (%w); put each record on a line of its own, as `jq -c` does", number, err)
		}
		if _, isObject := value.(map[string]any); !isObject {
			return fmt.Errorf("line %d is not a JSON object; give one record on each line", number)
		}
		row := record{line: number}
		row.flatten("", value)
		if firstNames == nil {
			firstNames = row.names
		}
		missing = missingColumns(row.names, missing)
		if err := add(row); err != nil {
			return err
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("no line has a value at %q; the first has %s. Name one of those", missing[0], quoteSome(firstNames))
	}
	return nil
}

// flatten adds a cell for each string, number, boolean and null, under its dotted path.
func (r *record) flatten(path string, value any) {
	if len(path) > maxPath {
		return
	}
	prefix := path
	if path != "" {
		prefix += "."
	}
	switch v := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			r.flatten(prefix+name, v[name])
		}
	case []any:
		for i, item := range v {
			r.flatten(prefix+strconv.Itoa(i), item)
		}
	case nil:
		r.names, r.cells = append(r.names, path), append(r.cells, "")
	default:
		r.names, r.cells = append(r.names, path), append(r.cells, trim(fmt.Sprint(v)))
	}
}
