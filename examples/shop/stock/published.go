package stock

import "github.com/baton-go/baton"

// A Notice is the data of each event that the service publishes.
type Notice struct {
	Order string `json:"order"`
	Total int64  `json:"total,omitzero"` // in cents
}

func (s *Service) definePublished() {
	published := baton.NewPublisher(s.App, "published")
	baton.Publish(published, "held", func(_ *baton.Meta, e Held) Notice { return Notice{e.Order, e.Total} })
	baton.Publish(published, "sold", func(_ *baton.Meta, e Sold) Notice { return Notice{Order: e.Order} })
	baton.Publish(published, "hold-expired", func(_ *baton.Meta, e Expired) Notice { return Notice{Order: e.Order} })
}
