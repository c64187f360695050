package admincmd

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/cmd/baton/internal/terminal"
)

func (s *session) say(format string, args ...any) {
	terminal.Say(s.cmd.OutOrStdout(), format, args...)
}

// table prints rows in columns.
func (s *session) table(rows [][]string) {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = terminal.Printable(cell)
		}
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush() // a Builder cannot fail
	for row := range strings.Lines(text.String()) {
		s.say("%s", strings.TrimSuffix(row, "\n"))
	}
}

// name gives a ref as the commands take it.
func name(ref baton.Ref) string {
	text := ref.Aggregate + " " + terminal.ShellWord(ref.ID)
	if ref.Tenant != "" {
		text += " (tenant " + terminal.ShellWord(ref.Tenant) + ")"
	}
	return text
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
