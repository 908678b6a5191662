package cli

func (p *program) addExplain() {}
