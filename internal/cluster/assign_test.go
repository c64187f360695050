package cluster

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/baton-go/baton/store"
)

func drawRoster(t *rapid.T) (roster store.Roster, takers []string) {
	owners := []string{""}
	for i := range rapid.IntRange(1, 7).Draw(t, "members") {
		m := store.Member{Node: fmt.Sprint("n", i), Draining: i > 0 && rapid.IntRange(0, 3).Draw(t, "draining") == 0}
		if roster.Members, owners = append(roster.Members, m), append(owners, m.Node); !m.Draining {
			takers = append(takers, m.Node)
		}
	}
	roster.Owners = rapid.SliceOfN(rapid.SampledFrom(owners), 1, 40).Draw(t, "owners")
	return roster, takers
}

func count(holders []string, node string) (n int) {
	for _, holder := range holders {
		if holder == node {
			n++
		}
	}
	return n
}

func TestSharesAreEvenAndNoPartitionMovesNeedlessly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		roster, takers := drawRoster(t)
		holders, share := assign(roster), len(roster.Owners)/len(takers)
		assigned, couldStay, couldKeepMore := 0, 0, 0
		for _, node := range takers {
			n, held := count(holders, node), count(roster.Owners, node)
			if assigned += n; n != share && n != share+1 {
				t.Fatalf("%s gets %d of %q", node, n, holders)
			}
			if couldStay += min(held, share); held > share {
				couldKeepMore++
			}
		}
		couldStay += min(couldKeepMore, len(holders)%len(takers))
		stay := 0
		for partition, holder := range holders {
			if holder == roster.Owners[partition] {
				stay++
			}
		}
		if assigned != len(holders) || stay != couldStay {
			t.Fatalf("%q became %q, although %d could stay", roster.Owners, holders, couldStay)
		}
	})
}

// Nodes make their moves in any order. Each partition is released once at most, and claimed once.
func TestMovesInAnyOrderComeToRest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		roster, _ := drawRoster(t)
		claimed := map[int]bool{}
		for holders := assign(roster); !slices.Equal(holders, roster.Owners); holders = assign(roster) {
			var misplaced []int
			for partition := range holders {
				if holders[partition] != roster.Owners[partition] {
					misplaced = append(misplaced, partition)
				}
			}
			switch partition := rapid.SampledFrom(misplaced).Draw(t, "move"); {
			case claimed[partition]:
				t.Fatalf("partition %d moves twice", partition)
			case roster.Owners[partition] == "":
				roster.Owners[partition], claimed[partition] = holders[partition], true
			default:
				roster.Owners[partition] = ""
			}
		}
	})
}

func TestNobodyIsAssignedWhileAllDrain(t *testing.T) {
	if holders := assign(store.Roster{Members: []store.Member{{Node: "a", Draining: true}}, Owners: []string{"a"}}); holders[0] != "" {
		t.Errorf("got %q", holders)
	}
}
