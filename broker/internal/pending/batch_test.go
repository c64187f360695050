package pending

import (
	"errors"
	"io"
	"testing"

	"github.com/baton-go/baton/broker/driver"
)

type results []error

func (r *results) Report(result error) { *r = append(*r, result) }

func TestEachPublishOfABatchHasOneResult(t *testing.T) {
	var batches Batches
	var confirmed, abandoned, late results
	b := batches.Add([]*driver.Publication{{Reporter: &confirmed}, {Reporter: &abandoned}})
	b.Report(0, nil)
	batches.Abandon(io.EOF)
	b.Report(1, nil)
	if len(confirmed) != 1 || confirmed[0] != nil || len(abandoned) != 1 || !errors.Is(abandoned[0], io.EOF) {
		t.Errorf("the results are %v and %v", confirmed, abandoned)
	}

	if batches.Add([]*driver.Publication{{Reporter: &late}}) != nil || len(late) != 1 {
		t.Fatalf("after Abandon, a batch was taken, or has the results %v", late)
	}
	if _, refused := errors.AsType[*driver.RefusedError](late[0]); !refused {
		t.Errorf("a publish that was never sent has the result %v", late[0])
	}
}

func TestAFinishedBatchIsForgotten(t *testing.T) {
	var batches Batches
	batches.Add([]*driver.Publication{{Reporter: new(results)}}).Report(0, nil)
	if len(batches.open) != 0 {
		t.Error("it is still held")
	}
}
