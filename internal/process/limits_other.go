//go:build !linux

package process

import "math"

// RoomForIdle returns 0, for no limit.
func RoomForIdle() int { return 0 }

// MaxDescriptors returns no limit.
func MaxDescriptors() int { return math.MaxInt32 }

// TotalMemory cannot tell.
func TotalMemory() int64 { return 0 }

// FreeMemory returns total.
func FreeMemory(total int64) int64 { return total }
