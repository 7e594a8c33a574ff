package terminal

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
)

const barWidth = 30

// Progress redraws a bar in place. Where that cannot be done it writes nothing.
func (s *Screen) Progress(what string, done, total int) {
	if s.Interactive && total > 0 {
		full := barWidth * min(done, total) / total
		s.write(fmt.Sprintf("\r\x1b[K%s [%s%s] %d/%d", Line(what), strings.Repeat("#", full), strings.Repeat("-", barWidth-full), done, total))
	}
}

// EndProgress takes the bar away.
func (s *Screen) EndProgress() {
	if s.Interactive {
		s.write("\r\x1b[K")
	}
}

// Confirm asks a question. Anything but a yes is a no, and so is the end of ctx.
func (s *Screen) Confirm(ctx context.Context, in io.Reader, question string) bool {
	s.write(Line(question) + " [y/N] ")
	answers := make(chan string, 1)
	go func() { // a read from a terminal cannot be interrupted
		line, _ := bufio.NewReader(io.LimitReader(in, 1024)).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		s.write("\n")
		return false
	}
}
