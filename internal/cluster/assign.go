package cluster

import (
	"cmp"
	"slices"

	"github.com/baton-go/baton/store"
)

// assign says who should hold each partition: the members that are not draining, in shares that
// differ by one at most, with as few moves as that allows. Every node gets the same answer from
// the same roster, and making some of the moves never calls for others.
func assign(roster store.Roster) []string {
	holders := make([]string, len(roster.Owners))
	var nodes []string
	for _, m := range roster.Members {
		if !m.Draining {
			nodes = append(nodes, m.Node)
		}
	}
	if len(nodes) == 0 {
		return holders
	}
	held := map[string]int{}
	for _, owner := range roster.Owners {
		held[owner]++
	}

	// The larger shares go first to those who already hold that many.
	share, larger := len(holders)/len(nodes), len(holders)%len(nodes)
	short := func(node string) int { return min(1, max(0, share+1-held[node])) }
	slices.SortFunc(nodes, func(a, b string) int { return cmp.Or(short(a)-short(b), cmp.Compare(a, b)) })
	room := map[string]int{}
	for i, node := range nodes {
		if room[node] = share; i < larger {
			room[node]++
		}
	}

	for partition, owner := range roster.Owners {
		if room[owner] > 0 {
			holders[partition] = owner
			room[owner]--
		}
	}
	for partition := range holders {
		if holders[partition] == "" {
			for room[nodes[0]] == 0 {
				nodes = nodes[1:]
			}
			holders[partition] = nodes[0]
			room[nodes[0]]--
		}
	}
	return holders
}
