package server

import "math"

// descriptorLimit is as good as none, since Windows sets no limit for a process's sockets.
func descriptorLimit() int64 { return math.MaxInt32 }
