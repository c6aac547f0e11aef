//go:build !linux

package process

// RoomForIdle returns 0, for no limit.
func RoomForIdle() int { return 0 }
