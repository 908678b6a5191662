package cli

func (p *program) addPageFlags() {
	p.app.Flag("web.show-object-names", "Name objects and items of outside data on the status page.").BoolVar(&p.options.Page.ShowNames)
}
