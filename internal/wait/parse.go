package wait

import (
	"strings"

	"github.com/baton-go/baton/internal/core"
)

const maxPlanBytes = 4096

// A term is what stands between two ">" of a plan's text.
type term struct {
	stage core.Stage
	hops  []core.Hop // one for each subscription; a context is empty where it was left out
}

// parse reads a plan's text. It knows the grammar, and nothing of the service.
func parse(text string) ([]term, *core.Error) {
	if len(text) > maxPlanBytes {
		return nil, core.ErrInvalidWait.Withf("the plan is %d bytes long; the limit is %d", len(text), maxPlanBytes)
	}
	var terms []term
	for part := range strings.SplitSeq(text, ">") {
		t, err := parseTerm(strings.TrimSpace(part))
		if err != nil {
			return nil, err
		}
		terms = append(terms, t)
	}
	return terms, nil
}

func parseTerm(text string) (term, *core.Error) {
	keyword, arguments, hasArguments := strings.Cut(text, "(")
	arguments, closed := strings.CutSuffix(arguments, ")")
	if hasArguments && !closed {
		return term{}, core.ErrInvalidWait.Withf(`%q does not end with ")"; hops are separated by ">"`, text)
	}
	arguments = strings.TrimSpace(arguments)
	stage := core.Stage(strings.ToLower(strings.TrimSpace(keyword)))
	hop := core.Hop{Stage: stage, Context: arguments}
	switch stage {
	case core.Handled:
		return parseHandled(arguments)
	case Snapshot:
		hop.Stage, hop.Subscription = core.Handled, Snapshot
	case core.Accepted, core.Committed, core.Settled:
	case "":
		return term{}, core.ErrInvalidWait.Withf(`the plan lacks a hop before or after a ">"`)
	default:
		return term{}, core.ErrInvalidWait.Withf("%q is not a hop; use accepted, committed, snapshot, handled(name) or settled", text)
	}
	if hasArguments && !core.IsName(arguments) {
		return term{}, core.ErrInvalidWait.Withf("%q is not a context's name", arguments)
	}
	return term{hop.Stage, []core.Hop{hop}}, nil
}

func parseHandled(arguments string) (term, *core.Error) {
	t := term{stage: core.Handled}
	for argument := range strings.SplitSeq(arguments, ",") {
		context, name, qualified := strings.Cut(argument, "/")
		if !qualified {
			context, name = "", context
		}
		context, name = strings.TrimSpace(context), strings.TrimSpace(name)
		if !core.IsName(name) || qualified && !core.IsName(context) {
			return term{}, core.ErrInvalidWait.Withf("%q is not a subscription's name; write handled(name)", strings.TrimSpace(argument))
		}
		t.hops = append(t.hops, core.Hop{Stage: core.Handled, Context: context, Subscription: name})
	}
	return t, nil
}
