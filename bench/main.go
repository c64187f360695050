// Command bench measures baton beside its peers. Run it with scripts/bench.
package main

import (
	"os"

	"github.com/baton-go/baton/bench/brokerbench"
	"github.com/baton-go/baton/bench/commandbench"
	"github.com/baton-go/baton/bench/harness"
	"github.com/baton-go/baton/bench/socketbench"
	"github.com/baton-go/baton/bench/topicbench"
)

func main() {
	if len(os.Args) > 1 && os.Args[1] == "sizes" {
		commandbench.Sizes(os.Args[2:])
		return
	}
	harness.Main(commandbench.Suite(), socketbench.Suite(), brokerbench.Suite(), topicbench.Suite())
}
