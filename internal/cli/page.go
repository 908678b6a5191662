package cli

func (p *program) addPageFlags() {}
