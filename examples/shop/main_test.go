package main

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const asShop = "SHOP_TEST_RUNS_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(asShop) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestOneCommandRunsTheShop(t *testing.T) {
	shop := exec.CommandContext(t.Context(), os.Args[0])
	shop.Env, shop.Stderr = append(os.Environ(), asShop+"=1", "TMPDIR="+t.TempDir()), os.Stderr
	output, err := shop.StdoutPipe()
	if err == nil {
		err = shop.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var tour string
	for lines := bufio.NewScanner(output); !strings.Contains(tour, "Ctrl-C") && lines.Scan(); {
		tour += lines.Text() + "\n"
	}
	for _, want := range []string{
		"placed > billed > paid > completed\n", "placed > cancelled: item.out-of-stock", "placed > billed > cancelled: payment.declined",
		"placed > billed > cancelled: hold.expired", "8 available, 2 sold", "900 cents kept, 1350 refunded", "2 tea, for 900 cents",
	} {
		if !strings.Contains(tour, want) {
			t.Fatalf("the tour lacks %q:\n%s", want, tour)
		}
	}

	response, err := http.Get(regexp.MustCompile(`http://[^']*key=ann`).FindString(tour))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if mine, _ := io.ReadAll(response.Body); strings.Count(string(mine), `"customer":"ann"`) != 4 {
		t.Errorf("ann's orders are %s", mine)
	}
	if err := shop.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := shop.Wait(); err != nil {
		t.Fatalf("the stop: %v", err)
	}
}
