//go:build !linux

package catalog

func mountOf(string) (inMemory, runsPrograms bool) { return false, false }
