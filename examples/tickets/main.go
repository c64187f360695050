// Command tickets is the service that docs/first-service.md builds.
package main

import "github.com/baton-go/baton/server"

func main() { server.Main(app) }
