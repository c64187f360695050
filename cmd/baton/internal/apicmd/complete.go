package apicmd

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// complete offers the names of aggregates, views and commands, as the running service has them.
func (s *session) complete(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	const directive = cobra.ShellCompDirectiveNoFileComp
	commandAt := map[string]int{"send": 2, "load": 1}[cmd.Name()]
	if cmd.Flags().Changed("new") {
		commandAt--
	}
	if len(args) != 0 && len(args) != commandAt || s.connect() != nil {
		return nil, directive
	}
	routes, _ := s.routes(cmd.Context()) // with none, there is nothing to offer
	var names []string
	for path, item := range routes {
		name, isView := strings.CutPrefix(strings.TrimPrefix(path, s.route()+"/"), "views/")
		name, rest, _ := strings.Cut(name, "/")
		switch {
		case len(args) == 0 && isView == cmd.Flags().Changed("view"):
			names = append(names, name)
		case len(args) > 0 && item.Post.ID != "" && strings.EqualFold(name, args[0]):
			names = append(names, strings.TrimPrefix(rest, "{id}/"))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), directive
}
