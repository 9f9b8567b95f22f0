package ledger

// Replacement is replacement with no bookie excluded.
func (c *Client) Replacement(ensemble []string, position int) (id string, ok bool) {
	return c.replacement(ensemble, position, false, func(string) bool { return false })
}
