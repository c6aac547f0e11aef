// Package e2e tests tfpool as its users run it: real CLIs, real providers, and
// a test provider for what the real ones cannot show.
package e2e
