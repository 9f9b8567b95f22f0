package federation

import (
	"time"

	"parallax/federation/policy"
)

// ShowTime has c stamp its next write as if its clock showed a time in the future.
func (c *Config) ShowTime(future time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.head.Clock = c.head.Clock.Later(policy.Stamp{Micros: future.UnixMicro(), Region: c.local})
}
