package wait

import (
	"fmt"
	"strings"
	"testing"

	"github.com/baton-go/baton/internal/core"
)

var directory = &Directory{
	Context: "bank", Remotes: []string{"stock"},
	Subscriptions: []Subscription{
		{Name: Snapshot, Aggregates: []string{"account"}},
		{Name: "statement", Aggregates: []string{"account"}},
		{Name: "rates", Aggregates: []string{"currency"}},
		{Name: "transfers", Derives: true, Aggregates: []string{"account"}},
		{Name: "Fees.charge", Derives: true, Aggregates: []string{"account"}},
	},
}

func compile(t testing.TB, text string) *Plan {
	t.Helper()
	plan, err := directory.Compile(text, "bank", "account")
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return plan
}

// W32: the directory says which subscriptions a plan may name, and which of them hops may follow.
func TestPlansAsPeopleTypeThem(t *testing.T) {
	for _, c := range []struct{ text, hops, route string }{
		{"", "[handled(snapshot)]", "snapshot"},
		{"accepted", "[accepted]", ""},
		{" COMMITTED(Bank)\r\n", "[committed]", ""},
		{"accepted>Snapshot", "[accepted handled(snapshot)]", "snapshot"},
		{"handled( bank / STATEMENT , snapshot )", "[handled(statement) handled(snapshot)]", "statement,snapshot"},
		{"committed > handled(transfers) > committed(stock)", "[committed handled(transfers) committed]", "transfers>"},
		{"handled(transfers, fees.charge) > handled(statement)", "[handled(transfers) handled(Fees.charge) handled(statement)]", "transfers,Fees.charge>statement"},
		{"committed > settled", "[committed settled]", "*"},
	} {
		plan := compile(t, c.text)
		if hops := fmt.Sprint(plan.Hops()); hops != c.hops || string(plan.Route()) != c.route {
			t.Errorf("%q: got %s by %q, want %s by %q", c.text, hops, plan.Route(), c.hops, c.route)
		}
	}
}

// W29: a plan that cannot be followed is refused, with its cause.
func TestInvalidPlansNameTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		"soon":                                 "not a hop",
		"committed >":                          "lacks a hop",
		"handled":                              "not a subscription's name",
		"handled(statement":                    `does not end with ")"`,
		"handled(nobody)":                      `no subscription named "nobody"`,
		"handled(statement) > committed":       "sends no commands",
		"handled(transfers, rates)":            "does not follow account",
		"committed > accepted":                 "cannot follow",
		"committed > committed":                "cannot follow",
		"settled > committed":                  "cannot follow",
		"handled(transfers) > settled":         "already covers",
		"handled(statement, Statement)":        "twice",
		"committed(stock)":                     "cannot be in",
		"handled(transfers) > committed(mars)": "cannot be in",
		"handled(transfers) > snapshot(stock)": "another service",
		strings.Repeat("handled(transfers)>", MaxHops) + "committed": "more than 32 hops",
		strings.Repeat(" ", maxPlanBytes) + "committed":              "the limit",
	} {
		_, err := directory.Compile(text, "bank", "account")
		if err == nil || !err.Is(core.ErrInvalidWait) || !strings.Contains(err.Message, cause) {
			t.Errorf("%.40q: got %v, want %q", text, err, cause)
		}
	}
}

func FuzzCompile(f *testing.F) {
	f.Add("committed > handled(bank/transfers, Fees.charge) > snapshot(bank)")
	f.Add("accepted>settled")
	f.Fuzz(func(t *testing.T, text string) {
		plan, err := directory.Compile(text, "bank", "account")
		if err != nil {
			return
		}
		for _, hop := range plan.hops {
			route := plan.route
			for range hop.generation {
				route, _ = route.Next()
			}
			if hop.Stage == core.Handled && !route.Names(hop.Subscription) {
				t.Fatalf("the route %q lacks %v", plan.route, hop)
			}
		}
	})
}
