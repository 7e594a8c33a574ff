package secret

import (
	"encoding/binary"
	"maps"
	"slices"
)

// maxGenerations is how many values of a secret that rotates are scrubbed: the newest, and those before it.
const maxGenerations = 32

// Add makes secrets of values, for as long as the set lives.
func (s *Set) Add(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hold(values)
}

// Hold makes secrets of values until release is called, once.
func (s *Set) Hold(values ...string) (release func()) {
	s.Add(values...)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.release(values)
	}
}

// Rotate makes secrets of values, until maxGenerations later calls have given the same name.
func (s *Set) Rotate(name string, values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hold(values)
	kept := append(s.generations[name], values)
	if len(kept) > maxGenerations {
		s.release(kept[0])
		kept = slices.Delete(kept, 0, 1)
	}
	s.generations[name] = kept
}

// Values lists the secrets, for handing them to another set.
func (s *Set) Values() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Keys(s.holds))
}

func (s *Set) hold(values []string) {
	if s.forms == nil {
		s.forms, s.holds, s.generations = map[uint64][]string{}, map[string]int{}, map[string][][]string{}
	}
	for _, value := range values {
		if len(value) < minLength {
			continue
		}
		s.holds[value]++
		if s.holds[value] > 1 {
			continue
		}
		// A form that two values share is listed for each, so that it outlasts either.
		for head, form := range heads(value) {
			s.forms[head] = append(s.forms[head], form)
			s.mark(head)
		}
	}
}

func (s *Set) release(values []string) {
	forgotten := false
	for _, value := range values {
		s.holds[value]--
		if s.holds[value] > 0 {
			continue
		}
		delete(s.holds, value)
		if len(value) < minLength {
			continue
		}
		forgotten = true
		for head, form := range heads(value) {
			i := slices.Index(s.forms[head], form)
			s.forms[head] = slices.Delete(s.forms[head], i, i+1)
			if len(s.forms[head]) == 0 {
				delete(s.forms, head)
			}
		}
	}
	if forgotten {
		clear(s.filter[:])
		for head := range s.forms {
			s.mark(head)
		}
	}
}

func (s *Set) mark(head uint64) {
	word, bit := slot(head)
	s.filter[word] |= bit
}

// heads yields each different spelling of a value, after its first minLength bytes.
func heads(value string) func(yield func(uint64, string) bool) {
	return func(yield func(uint64, string) bool) {
		for _, form := range slices.Compact(slices.Sorted(slices.Values(spellings(value)))) {
			if !yield(binary.LittleEndian.Uint64([]byte(form)), form) {
				return
			}
		}
	}
}
