// Package terminal is how the commands take their arguments, print and end. Users' text is never
// given to the terminal as it is.
package terminal

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/baton-go/baton/internal/codec"
)

// The exit codes, besides 0 for success.
const (
	Refused     = 1
	Usage       = 2
	Unreachable = 3
	Unfinished  = 4 // the service was reached, but the work is not known to be done
)

// An ExitError is an error with an exit code of its own.
type ExitError struct {
	Code    int
	Message string
}

// Exit returns an error that ends the process with a code.
func Exit(code int, format string, args ...any) error {
	return &ExitError{code, Printable(fmt.Sprintf(format, args...))}
}

func (e *ExitError) Error() string { return e.Message }

// ExitCode is what the process should end with.
func (e *ExitError) ExitCode() int { return e.Code }

// escape replaces each character that a terminal would act on, or not show.
func escape(text string, spell func(rune) string) string {
	var out strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(spell(r))
		}
	}
	return out.String()
}

// Printable spells out control characters, as Go would.
func Printable(text string) string {
	return escape(text, func(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") })
}

// Say prints one line.
func Say(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, Printable(strings.TrimRight(fmt.Sprintf(format, args...), " ")))
}

// JSON prints a value on one line. JSON itself leaves some control characters as they are.
func JSON[T any](w io.Writer, value T) error {
	data, err := codec.Marshal(value)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(w, escape(string(data), func(r rune) (spelled string) {
		for _, unit := range utf16.AppendRune(nil, r) {
			spelled += fmt.Sprintf(`\u%04x`, unit)
		}
		return spelled
	}))
	return err
}

var plainWord = regexp.MustCompile(`^[\w.,:/@+-]+$`)

// ShellWord quotes text so that a shell reads it back as one word.
func ShellWord(text string) string {
	switch {
	case plainWord.MatchString(text):
		return text
	case Printable(text) == text:
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	return "$'" + Printable(strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(text)) + "'"
}

// Rounded keeps about three digits of a duration.
func Rounded(d time.Duration) string {
	unit := time.Microsecond
	for unit < time.Second && d.Abs() >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit).String()
}

// Progress returns a bar that is drawn only if w is a terminal, and is gone once it is finished.
func Progress(w io.Writer, total int64, description string, options ...progressbar.Option) *progressbar.ProgressBar {
	file, ok := w.(*os.File)
	return progressbar.NewOptions64(total, append(options,
		progressbar.OptionSetWriter(w), progressbar.OptionSetVisibility(ok && term.IsTerminal(int(file.Fd()))),
		progressbar.OptionSetDescription(description), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(),
	)...)
}
