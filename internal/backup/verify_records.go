package backup

import (
	"math"
	"strings"

	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/internal/view"
	"github.com/baton-go/baton/store"
)

// records reads every record, and checks the subscriptions' against the log.
func (v *verifier) records() error {
	for record, err := range ledger.Scan(v.ctx, v.store, store.Range{Limit: page}) {
		if err != nil {
			return err
		}
		if copied(record.Key) {
			v.Records++
		}
	}
	listings, err := ledger.List[ledger.Listing](v.ctx, v.store, ledger.CatalogPrefix, math.MaxInt)
	if err != nil {
		return err
	}
	for _, listing := range listings {
		positions, _, err := listing.Checkpoints(v.ctx, v.store)
		if err != nil {
			return err
		}
		for partition, position := range positions {
			if position > v.heads[partition] {
				v.problem("%s is at position %d of partition %d, which ends at %d", listing.Name, position, partition, v.heads[partition])
			}
		}
		if listing.Kind == ledger.View || listing.Kind == ledger.Snapshot {
			if err := v.documents(listing); err != nil {
				return err
			}
		}
	}
	return nil
}

// documents checks those that readers see, and that the index has their rows and no others.
func (v *verifier) documents(listing *ledger.Listing) error {
	space := ledger.SpaceOf(listing.Name, listing.Serving)
	prefix, rowPrefix := view.Key(space, ""), view.RowPrefix(space)
	var balance uint64 // of the hashes of rows: those that documents name, less those that are stored
	for record, err := range ledger.Scan(v.ctx, v.store, store.Range{Prefix: prefix, Limit: page}) {
		if err != nil {
			return err
		}
		stream := store.Stream(strings.TrimPrefix(record.Key, prefix))
		document, err := view.Decode(record.Value)
		if err != nil || len(document.Value) > 0 && !codec.Raw(document.Value).IsValid() {
			v.problem("%s has a damaged document for %s", listing.Name, v.name(stream))
		} else if last := v.versions[stream.Hash()]; document.Version > last {
			v.problem("%s has %s at version %d, but the log has it at %d", listing.Name, v.name(stream), document.Version, last)
		}
		for _, row := range document.Rows {
			balance += stream.RequestHash(rowPrefix + row)
		}
	}
	for record, err := range ledger.Scan(v.ctx, v.store, store.Range{Prefix: rowPrefix, Limit: page}) {
		if err != nil {
			return err
		}
		balance -= store.Stream(record.Value).RequestHash(record.Key)
	}
	if balance != 0 {
		v.problem("the indexes of %s do not match its documents; `baton rebuild %s` makes them again", listing.Name, listing.Name)
	}
	return nil
}
