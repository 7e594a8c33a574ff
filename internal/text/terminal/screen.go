package terminal

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// A Screen is one output stream. Whatever is given to it is made safe; only a
// [Styled] brings an escape code, and that is the Screen's own.
type Screen struct {
	w io.Writer
	// Interactive says that the stream is a terminal that can redraw a line.
	Interactive bool
	// Color says that styles are shown.
	Color bool
	err   error
}

// NewScreen looks at what w is, and honours NO_COLOR.
func NewScreen(w io.Writer) *Screen {
	interactive := Is(w) && os.Getenv("TERM") != "dumb"
	return &Screen{w: w, Interactive: interactive, Color: interactive && os.Getenv("NO_COLOR") == ""}
}

// Is reports whether a reader or writer is a terminal.
func Is(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// A Style is a terminal's code for a colour or weight.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Styled is text with a style, for [Screen.Linef] or a table's cell.
type Styled struct {
	Style Style
	Text  string
}

// Of gives text this style.
func (s Style) Of(text string) Styled { return Styled{s, text} }

func plain(value any) string {
	if styled, ok := value.(Styled); ok {
		return Line(styled.Text)
	}
	return Line(fmt.Sprint(value))
}

func (s *Screen) render(value any) string {
	if styled, ok := value.(Styled); ok && s.Color && styled.Style != Plain {
		return "\x1b[" + string(styled.Style) + "m" + plain(value) + "\x1b[0m"
	}
	return plain(value)
}

// Linef writes a line. Numbers keep their type, and any other argument becomes safe text, for %s.
func (s *Screen) Linef(format string, args ...any) {
	safe := make([]any, len(args))
	for i, arg := range args {
		switch arg.(type) {
		case int, int64, uint64, float64:
			safe[i] = arg
		default:
			safe[i] = s.render(arg)
		}
	}
	s.write(fmt.Sprintf(format, safe...) + "\n")
}

// Text writes text that has its own line breaks.
func (s *Screen) Text(text string) { s.write(Lines(text)) }

// JSON writes a value on one line, or indented on a terminal. Hidden characters are escaped, which changes no value.
func (s *Screen) JSON(value any) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if s.Interactive {
		encoder.SetIndent("", "  ")
	}
	if err := encoder.Encode(value); err != nil && s.err == nil {
		s.err = err
	}
	s.Text(out.String())
}

// Err is the first failure to write, such as a full disk.
func (s *Screen) Err() error { return s.err }

func (s *Screen) write(text string) {
	if s.err == nil {
		_, s.err = io.WriteString(s.w, text)
	}
}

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
