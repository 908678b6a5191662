package cli

func (p *program) addRBAC() {}
