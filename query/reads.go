package query

import "isotach/store"

// countReads tells the store from which runs the job takes values, for the sake of their retention.
func (j *job) countReads() {
	if !j.view.CountsReads() {
		return
	}
	var last *store.Holding
	for i := range j.passes {
		for k := range j.passes[i].feeds {
			for _, stored := range j.passes[i].feeds[k].recipes.spans {
				if stored != nil && stored.holding != last {
					last = stored.holding
					j.view.CountRead(&j.view.visit, last.Run)
				}
			}
		}
	}
}
