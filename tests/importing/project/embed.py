WORDS = ["tea", "coffee", "bike"]


def embed(texts):
    return [[float(word in text) + 0.01 for word in WORDS] for text in texts]
