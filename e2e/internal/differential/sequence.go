package differential

import (
	"fmt"
	"math/rand/v2"

	"github.com/tfpool/tfpool/e2e/testprovider/cloud"
)

// generator deals steps from shuffled decks, so that even a short sequence has every kind.
type generator struct {
	*rand.Rand
	from       source
	login, dir int
	steps      []step
}

func sequence(seed uint64, rounds int) []step {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	var sources []source
	for range rounds {
		if len(sources) == 0 {
			sources = shuffled(g, variable, namedFile, unnamedFile, helper)
		}
		g.from, sources = sources[0], sources[1:]
		g.round()
	}
	return g.steps
}

// round has a change before each command. A process is only warm if the
// commands around a change are alike, so most read, and most stay in one directory.
func (g *generator) round() {
	commands := shuffled(g, plan, plan, plan, oneOf(g, refresh, refreshOnly), apply, declinedApply, oneOf(g, apply, destroy))
	changes := append([]func(){g.logIn}, shuffled(g, g.changeLogin, g.changeLogin, g.changeOutside, g.changeOutside, g.expire, g.edit)...)
	for i, command := range commands {
		if g.IntN(4) == 0 {
			g.dir = g.IntN(directories)
		}
		changes[i]()
		g.add(run{command, g.dir})
	}
}

func (g *generator) add(s step) { g.steps = append(g.steps, s) }
func (g *generator) logIn()     { g.add(logIn{g.from, logins[g.login], g.dir}) }
func (g *generator) expire()    { g.add(expiry{}) }
func (g *generator) edit()      { g.add(edit{g.dir, g.newValue()}) }

func (g *generator) changeLogin() {
	g.login = (g.login + 1) % len(logins)
	g.logIn()
}

func (g *generator) changeOutside() {
	o := cloud.Object{Login: logins[g.login], Name: objectOf(g.dir + g.IntN(2))}
	g.add(outsideChange{o, oneOf(g, g.newValue(), g.newValue(), cloud.Absent)})
}

func (g *generator) newValue() string { return fmt.Sprint("value-", len(g.steps)) }

func oneOf[V any](g *generator, choices ...V) V { return choices[g.IntN(len(choices))] }

func shuffled[V any](g *generator, deck ...V) []V {
	g.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	return deck
}
