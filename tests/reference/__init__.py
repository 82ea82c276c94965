"""The request model of docs/requests.md in plain numpy and shapely, and the means to hold the engine to it.

`archive`, `space`, `expression`, `periods`, `spans`, `model` and `scores` are the reference. They share nothing with
the product. `worlds` makes data, `draws` makes requests, and `compare` and `fixtures` put them to real gateways.
"""
