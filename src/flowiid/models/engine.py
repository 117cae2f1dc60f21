import torch
def make_engine(checkpoint, steps, precision):
    net = checkpoint.network().to(memory_format=torch.channels_last)
    @torch.inference_mode()
    def run(image, noise):
        return net(torch.from_numpy(image), torch.from_numpy(noise), steps).numpy()
    return run
