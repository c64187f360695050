package apicmd

import (
	"cmp"
	"errors"
	"math"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/cmd/baton/internal/terminal"
	"github.com/baton-go/baton/internal/codec"
)

// An item is a state or a document.
type item struct {
	ID      string    `json:"id"`
	Version uint64    `json:"version"`
	State   codec.Raw `json:"state,omitzero"`
	Value   codec.Raw `json:"value,omitzero"`
}

type page struct {
	Items  []item        `json:"items"`
	Events []baton.Event `json:"events"`
	Next   string        `json:"next"`
}

func getCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get {AGGREGATE | --view VIEW} [ID]",
		Short: "Print an aggregate's state or a view's document; without an ID, list them",
		Example: `  baton get account alice
  baton get account alice --version 1
  baton get --view statement alice
  baton get account --limit 20`,
	}
	flags := cmd.Flags()
	view := flags.Bool("view", false, "the name is a view's")
	flags.String("version", "", "the state as it was at this `version`")
	flags.String("at", "", "the state as it was at this RFC 3339 `time`")
	flags.String("index", "", "list a view by this `index`")
	flags.String("key", "", "list only the documents with this `key` in the index")
	flags.String("order", "", "list in this `order`: asc or desc")
	limit := flags.Uint("limit", 0, "list no more than this `many` (default all)")
	define(cmd, 1, 2, func(s *session, args []string) error {
		query := s.query("version", "at", "index", "key", "order")
		if args[0] = strings.TrimSpace(args[0]); *view {
			args = append([]string{"views"}, args...)
		}
		if err := s.connect(); err != nil {
			return s.explain(err)
		}
		if len(cmd.Flags().Args()) == 1 {
			return s.explainRead(s.pages(s.route(args...), query, "after", *limit))
		}
		one, err := getJSON[item](cmd.Context(), &s.api, s.route(args...)+"?"+query.Encode())
		if err != nil {
			return s.explainRead(err)
		}
		return s.printItem(one)
	})
	return cmd
}

func eventsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "events AGGREGATE ID",
		Short:   "Print an aggregate's events",
		Example: "  baton events account alice\n  baton events account alice --from 100 --json",
	}
	cmd.Flags().String("from", "", "the first `version` to print")
	limit := cmd.Flags().Uint("limit", 0, "print about this `many`, never part of a commit (default all)")
	define(cmd, 2, 2, func(s *session, args []string) error {
		if err := s.connect(); err != nil {
			return s.explain(err)
		}
		return s.explain(s.pages(s.route(strings.TrimSpace(args[0]), args[1], "events"), s.query("from"), "from", *limit))
	})
	return cmd
}

// query passes on the flags that were given. The service checks them.
func (s *session) query(names ...string) url.Values {
	query := url.Values{}
	for _, name := range names {
		if f := s.cmd.Flag(name); f.Changed {
			query.Set(name, f.Value.String())
		}
	}
	return query
}

func (s *session) explainRead(err error) error {
	if refusal, ok := errors.AsType[*baton.Error](err); ok && strings.Contains(refusal.Message, "no aggregate type") {
		err = refusal.Withf("%s; for a view, add --view", refusal.Message)
	}
	return s.explain(err)
}

// pages prints page after page. Cursor names the parameter that takes each one's next.
func (s *session) pages(path string, query url.Values, cursor string, limit uint) error {
	for left := cmp.Or(int(min(limit, math.MaxInt)), math.MaxInt); left > 0; {
		query.Set("limit", strconv.Itoa(min(left, baton.MaxPage)))
		p, err := getJSON[page](s.cmd.Context(), &s.api, path+"?"+query.Encode())
		for i := 0; err == nil && i < len(p.Items); i++ {
			err = s.printItem(p.Items[i])
		}
		for i := 0; err == nil && i < len(p.Events); i++ {
			err = s.printEvent(p.Events[i])
		}
		if err != nil || p.Next == "" {
			return err
		}
		query.Set(cursor, p.Next)
		left -= len(p.Items) + len(p.Events)
	}
	return nil
}

func (s *session) printItem(i item) error {
	if s.json {
		return terminal.JSON(s.out, i)
	}
	terminal.Say(s.out, "%-12s v%-4d %s%s", terminal.ShellWord(i.ID), i.Version, []byte(i.State), []byte(i.Value))
	return nil
}

func (s *session) printEvent(e baton.Event) error {
	if s.json {
		return terminal.JSON(s.out, e)
	}
	terminal.Say(s.out, "v%-4d %s  %-18s %s", e.Version, e.Time.Format("2006-01-02T15:04:05.000Z07:00"), e.Name, e.Data)
	return nil
}
