package record

import (
	"bytes"
	"encoding/json"
	"slices"
)

// unknownKeys remembers stored JSON that had keys which this version does not
// know. A later version wrote them, and must find them again after this one has
// changed the record, as happens during a rollout.
type unknownKeys struct {
	// stored is the JSON as it was read, and known is the part of it that this version understood.
	stored, known []byte
}

// decodeKeeping decodes JSON. It returns nil, at no further cost, if every key was known.
func decodeKeeping(data []byte, into any) (*unknownKeys, error) {
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	if strict.Decode(into) == nil {
		return nil, nil
	}
	if err := json.Unmarshal(data, into); err != nil {
		return nil, err
	}
	known, err := json.Marshal(into)
	return &unknownKeys{bytes.Clone(data), known}, err
}

// encodeWith encodes a value, with the unknown keys that it was read with.
func encodeWith(value any, unknown *unknownKeys) ([]byte, error) {
	now, err := json.Marshal(value)
	if err != nil || unknown == nil {
		return now, err
	}
	return restoreUnknown(unknown.stored, unknown.known, now), nil
}

// restoreUnknown adds to now each key that stored has and known lacks, at any depth.
// An item of a list keeps its unknown keys for as long as its known ones stay the same.
func restoreUnknown(stored, known, now json.RawMessage) json.RawMessage {
	var restored any = now
	if s, k, n, ok := decodeAll[map[string]json.RawMessage](stored, known, now); ok && n != nil {
		for key, value := range s {
			switch {
			case k[key] == nil && n[key] == nil:
				n[key] = value
			case k[key] != nil && n[key] != nil:
				n[key] = restoreUnknown(value, k[key], n[key])
			}
		}
		restored = n
	} else if s, k, n, ok := decodeAll[[]json.RawMessage](stored, known, now); ok && len(s) == len(k) {
		for i, item := range n {
			if j := slices.IndexFunc(k, func(old json.RawMessage) bool { return bytes.Equal(old, item) }); j >= 0 {
				n[i] = s[j]
				k[j] = nil // An equal item further on has unknown keys of its own.
			}
		}
		restored = n
	}
	data, _ := json.Marshal(restored) // Every part is valid JSON already.
	return data
}

func decodeAll[T any](stored, known, now []byte) (s, k, n T, ok bool) {
	ok = json.Unmarshal(stored, &s) == nil && json.Unmarshal(known, &k) == nil && json.Unmarshal(now, &n) == nil
	return s, k, n, ok
}
