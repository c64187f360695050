package admincmd

import (
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf16"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/codec"
)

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

func printable(text string) string {
	return escape(text, func(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") })
}

// line prints cells between tabs. With writeJSON it is the only way to the terminal.
func line(w io.Writer, cells ...string) {
	for i, cell := range cells {
		fmt.Fprint(w, "\t"[:min(i, 1)], printable(cell))
	}
	fmt.Fprintln(w)
}

func (s *session) say(format string, args ...any) {
	line(s.cmd.OutOrStdout(), fmt.Sprintf(format, args...))
}

// table prints rows in columns.
func (s *session) table(rows [][]string) {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		line(w, row...)
	}
	_ = w.Flush() // a Builder cannot fail
	for row := range strings.Lines(text.String()) {
		s.say("%s", strings.TrimRight(row, " \n"))
	}
}

// writeJSON prints a value on one line. JSON itself leaves some control characters as they are.
func writeJSON[T any](s *session, value T) error {
	data, err := codec.Marshal(value)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(s.cmd.OutOrStdout(), escape(string(data), func(r rune) (spelled string) {
		for _, unit := range utf16.AppendRune(nil, r) {
			spelled += fmt.Sprintf(`\u%04x`, unit)
		}
		return spelled
	}))
	return err
}

var plainWord = regexp.MustCompile(`^[\w.,:/@+-]+$`)

func shellWord(text string) string {
	switch {
	case plainWord.MatchString(text):
		return text
	case printable(text) == text:
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	return "$'" + printable(strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(text)) + "'"
}

// name gives a ref as the commands take it.
func name(ref baton.Ref) string {
	text := ref.Aggregate + " " + shellWord(ref.ID)
	if ref.Tenant != "" {
		text += " (tenant " + shellWord(ref.Tenant) + ")"
	}
	return text
}

// rounded keeps about three digits of a duration.
func rounded(d time.Duration) string {
	unit := time.Microsecond
	for unit < time.Second && d.Abs() >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit).String()
}

func counted[N int | uint64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}

func eventNames(events []baton.Event) string {
	const most = 3
	var names []string
	for _, e := range events[:min(len(events), most)] {
		names = append(names, e.Name)
	}
	if len(events) > most {
		names = append(names, fmt.Sprintf("and %d more", len(events)-most))
	}
	return strings.Join(names, ", ")
}

// outcome sums up what a command came to.
func outcome(version uint64, events []baton.Event, refusal *baton.Error) string {
	switch {
	case refusal != nil:
		return "rejected: " + refusal.Error()
	case len(events) == 0:
		return "no change"
	}
	return fmt.Sprintf("v%d %s", version, eventNames(events))
}
