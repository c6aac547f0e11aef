package tools

// Install makes sure that all of some tools are there.
func Install(all []Tool) error {
	for _, tool := range all {
		if _, err := tool.Path(); err != nil {
			return err
		}
	}
	return nil
}
