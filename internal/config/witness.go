package config

import "time"

// Witness bounds the stream that has a copy of each commit. A field is zero if the file does not say.
type Witness struct {
	Keep  time.Duration
	Bytes int64
}

func readWitness(v value) Witness {
	const mostMiB = 1 << 20
	s := v.section()
	defer s.done()
	keep := s.get("keep")
	w := Witness{Keep: keep.duration(0, maxDuration), Bytes: int64(s.get("max_mib").integer(0, 1, mostMiB)) << 20}
	if w.Keep > 0 && w.Keep < time.Second {
		keep.fail("must be at least 1s, not %s; give a time that is longer than your oldest backup is old, such as 72h", keep.written())
	}
	return w
}
