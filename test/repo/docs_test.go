// Package repo_test checks the repository as a whole: its documents, its examples and its import order.
package repo_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const root = "../.."

func documents(t *testing.T) map[string]string {
	paths, err := filepath.Glob(root + "/docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	texts := map[string]string{}
	for _, path := range append(paths, root+"/README.md") {
		texts[path] = read(t, path)
	}
	return texts
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Error(err)
	}
	return string(text)
}

func squeezed(code string) string { return strings.Join(strings.Fields(code), " ") }

// Every Go block in the documents is a piece of a file that is compiled and run.
func TestExamplesComeFromCode(t *testing.T) {
	block := regexp.MustCompile("(?s)(?:<!-- from (\\S+) -->\\s*)?```go\n(.*?)```")
	for path, text := range documents(t) {
		for _, match := range block.FindAllStringSubmatch(text, -1) {
			if source, code := match[1], match[2]; source == "" {
				t.Errorf("%s: a Go block lacks <!-- from FILE -->:\n%s", path, code)
			} else if !strings.Contains(squeezed(read(t, filepath.Join(root, source))), squeezed(code)) {
				t.Errorf("%s: %s does not have:\n%s", path, source, code)
			}
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^)#:\s]+)(?:#[^)]*)?\)`)
	fenced := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	readme := read(t, root+"/README.md")
	for path, text := range documents(t) {
		for _, match := range link.FindAllStringSubmatch(fenced.ReplaceAllString(text, ""), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), match[1])); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
		if name := filepath.Base(path); name != "README.md" && !strings.Contains(readme, "docs/"+name) {
			t.Errorf("the README does not list %s", name)
		}
	}
}

func TestEveryErrorCodeIsDocumented(t *testing.T) {
	page := read(t, root+"/docs/errors.md")
	codes := regexp.MustCompile(`(Err\w+) += (?:rejection|failure)\("([^"]+)"`).FindAllStringSubmatch(read(t, root+"/internal/core/error.go"), -1)
	if len(codes) == 0 {
		t.Fatal("found no codes")
	}
	for _, match := range codes {
		if !strings.Contains(page, "`"+match[2]+"` | `"+match[1]+"`") {
			t.Errorf("docs/errors.md lacks %s", match[2])
		}
	}
}
