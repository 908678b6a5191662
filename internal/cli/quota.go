package cli

func (p *program) addQuotaFlags() {}
