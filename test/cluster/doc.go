// Package cluster tests baton as it is deployed: nodes that are processes of their own, on one
// PostgreSQL server. Every connection to it or to a node passes a proxy, so that a test can cut it.
// TestChaos adds a broker, and scripts/chaos runs it for as long as is wanted.
package cluster
