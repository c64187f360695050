package baton

import (
	"context"

	"github.com/baton-go/baton/internal/backstage"
)

func init() { backstage.Open = backstage.Opener[App, Config, Node](openStage) }

// openStage opens a node on which batontest tries one definition, with no effect on any other.
func openStage(ctx context.Context, app *App, config Config) (*Node, *backstage.Stage, error) {
	if err := app.Check(); err != nil {
		return nil, nil, err
	}
	n, err := Open(ctx, &App{context: app.context, aggregates: app.aggregates}, config)
	if err != nil {
		return nil, nil, err
	}
	n.app.remotes = app.remotes // only now, since nothing is really sent to them
	for partition := range n.clocks {
		n.clocks[partition].Load().Stop()
	}
	stage := &backstage.Stage{Store: n.store, Send: n.router.Route, NewState: model{n}.New}
	for _, s := range app.subscriptions.all {
		stage.Subscriptions = append(stage.Subscriptions, s.definition(n))
	}
	return n, stage, nil
}
