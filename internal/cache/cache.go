// Package cache is a map with a budget, whose items can be pinned while they are in use.
package cache

// An Item is a value in a Map. It embeds a Slot.
type Item interface {
	// Pinned items are never evicted.
	Pinned() bool
	slot() *Slot
}

// A Slot is an item's bookkeeping.
type Slot struct {
	weight int
	used   bool
}

func (s *Slot) slot() *Slot { return s }

// A Map evicts unpinned items, those not used lately first, while it is over its budget.
// It is not safe for concurrent use.
type Map[K comparable, V Item] struct {
	items          map[K]V
	weight, budget int
}

// New returns an empty Map whose items' weights may add up to budget.
func New[K comparable, V Item](budget int) *Map[K, V] {
	return &Map[K, V]{items: map[K]V{}, budget: budget}
}

// Get returns the item under a key.
func (m *Map[K, V]) Get(key K) (V, bool) {
	item, ok := m.items[key]
	if ok {
		item.slot().used = true
	}
	return item, ok
}

// Put adds a weightless item under a key that has none.
func (m *Map[K, V]) Put(key K, item V) { m.items[key] = item }

// Delete removes the item under a key.
func (m *Map[K, V]) Delete(key K) {
	if item, ok := m.items[key]; ok {
		m.weight -= item.slot().weight
		delete(m.items, key)
	}
}

// Weigh sets the weight of an item in the map.
func (m *Map[K, V]) Weigh(item V, weight int) {
	slot := item.slot()
	m.weight += weight - slot.weight
	slot.weight = weight
}

// Trim evicts down to the budget, sparing once each item that has been used. It gives up at a run
// of pinned items, so that it stays cheap when nearly all are.
func (m *Map[K, V]) Trim() {
	const longestRun = 16
	for pass := 0; pass < 2 && m.weight > m.budget; pass++ {
		pinned := 0
		for key, item := range m.items {
			switch slot := item.slot(); {
			case item.Pinned():
				pinned++
			case slot.used:
				slot.used, pinned = false, 0
			default:
				m.Delete(key)
				pinned = 0
			}
			if pinned == longestRun || m.weight <= m.budget {
				return
			}
		}
	}
}

// Len is the number of items.
func (m *Map[K, V]) Len() int { return len(m.items) }
