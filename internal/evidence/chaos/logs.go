//go:build unix

package chaos

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"strings"
	"sync"
)

// maxOutput bounds what is kept of a panic or a race report.
const maxOutput = 16 << 10

// logs counts what the executors log, by message.
type logs struct {
	mu    sync.Mutex
	count map[string]int
}

// read takes a child's output to its end, and returns what was not a line of the log.
func (l *logs) read(output io.Reader) string {
	var words strings.Builder
	for lines := bufio.NewReader(output); ; {
		line, err := lines.ReadBytes('\n')
		var entry struct {
			Level, Message, Error string
			Committed             *bool
		}
		if json.Unmarshal(line, &entry) == nil {
			message := entry.Level + ": " + entry.Message
			if entry.Committed != nil {
				message += fmt.Sprintf(" (committed: %t)", *entry.Committed)
			} else if entry.Level == "error" {
				message += fmt.Sprintf(" (%.200q)", entry.Error)
			}
			l.mu.Lock()
			l.count[message]++
			l.mu.Unlock()
		} else if words.Len() < maxOutput {
			words.Write(line)
		}
		if err != nil {
			return words.String()
		}
	}
}

func (l *logs) counts() map[string]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.count)
}
