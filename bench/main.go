// Command bench measures baton beside its peers. Run it with scripts/bench.
package main

import (
	"github.com/baton-go/baton/bench/commandbench"
	"github.com/baton-go/baton/bench/harness"
	"github.com/baton-go/baton/bench/socketbench"
)

func main() {
	harness.Main(commandbench.Suite(), socketbench.Suite())
}
