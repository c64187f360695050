package cache

import "testing"

type item struct {
	Slot
	pinned bool
}

func (i *item) Pinned() bool { return i.pinned }

// G8: one Trim restores the budget, however many items came since the last, and though all were used.
func TestTrimKeepsTheBudgetAndWhatIsPinned(t *testing.T) {
	m := New[int, *item](1000)
	for key := range 10_000 {
		i := &item{pinned: key%100 == 0}
		m.Put(key, i)
		m.Weigh(i, 1)
		m.Get(key)
	}
	if m.Trim(); m.Len() != 1000 {
		t.Fatalf("%d items are left", m.Len())
	}
	for key := 0; key < 10_000; key += 100 {
		if _, ok := m.Get(key); !ok {
			t.Fatalf("the pinned item %d was evicted", key)
		}
	}
}
