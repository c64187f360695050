// The service myservice sells seats at shows.
package main

import (
	"github.com/baton-go/baton/server"

	// With this, --store can be a postgres:// URL, and several nodes on one are a cluster.
	_ "github.com/baton-go/baton/store/postgres"
)

func main() { server.Main(newService().app) }
