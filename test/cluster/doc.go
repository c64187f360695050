// Package cluster tests baton as it is deployed: nodes that are processes of their own, on one
// PostgreSQL server. Every connection passes a proxy, so that a test can cut it.
// scripts/chaos runs TestChaos for as long as is wanted.
package cluster
